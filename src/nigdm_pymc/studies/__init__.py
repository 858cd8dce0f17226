"""Recovery and calibration, and the runner that resumes them."""
