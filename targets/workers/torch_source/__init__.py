"""Writes live PyTorch code as a Python case. It runs inside users' scripts, so it imports only PyTorch and itself."""
