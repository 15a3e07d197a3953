"""The Python interface. Its functions are exported by the package itself."""
