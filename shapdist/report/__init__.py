"""What people read of a Result: terminal tables, plots, the HTML page and exports."""
