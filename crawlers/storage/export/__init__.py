"""Writers of rows and items in file formats, and the isolation of pages that fail."""
