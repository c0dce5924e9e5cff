"""What an archive stores, and how it is read and committed."""
