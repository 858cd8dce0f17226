"""The diffusion whose drift changes in stages, as with gaze or pulses of evidence."""
