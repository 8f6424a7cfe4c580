"""What every layer uses: tensor helpers, options, checks, files, devices and the kernels."""
