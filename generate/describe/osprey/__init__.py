"""Osprey-7b (Yuan et al., CVPR 2024), for inference only: a Llama that describes a masked region."""
