"""What any program needs: safe files, the terminal, threads, signals and the start of JAX."""
