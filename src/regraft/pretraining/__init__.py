"""From a recipe and running text to a trained model, its held-out losses and its run folder."""
