"""From a file or a frame to the rows and terms that are analysed."""
