"""`driftfish plot`: results as one HTML report, beside the figures that papers have published."""
