"""The two ways of fitting a network, frozen and fine-tuned."""
