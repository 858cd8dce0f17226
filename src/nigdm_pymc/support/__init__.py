"""What every layer uses: errors and notices, limits, arrays, columns and files."""
