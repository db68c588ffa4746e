"""Fine-tuning, and whether it beat the frozen encoder."""
