"""The sparse eigensolver: block Lanczos on a shifted inverse or a polynomial of the Laplacian."""
