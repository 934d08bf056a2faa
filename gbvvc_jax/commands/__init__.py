"""What each command does with its flags. `main` imports only the module that it needs."""
