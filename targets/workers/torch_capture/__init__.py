"""Runs and traces users' own PyTorch code. It needs only PyTorch, of any release from 2.0 on."""
