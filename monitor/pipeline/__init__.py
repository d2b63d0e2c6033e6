"""The stages of a pass, which `collect` and the service both run."""
