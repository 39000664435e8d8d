"""Pretrained picture models and their cache. PyTorch is imported only when a model runs."""
