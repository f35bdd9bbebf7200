"""The one encoder, shared by training and serving."""
