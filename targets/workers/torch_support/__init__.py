"""What the PyTorch workers share. It needs only PyTorch, and runs on every release from 2.0 on."""
