"""What all processes share: input maps, lapses, omissions, censoring and truncation."""
