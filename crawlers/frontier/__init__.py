"""What to fetch next: link rules, trap detection, leases and batches."""
