"""What the commands that fetch single pages share. They store nothing."""
