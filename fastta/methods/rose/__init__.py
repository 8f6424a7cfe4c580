"""ROSE-TTA: confident, noise-stable features vote on each new one."""
