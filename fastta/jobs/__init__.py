"""What a user asks for, from files to predictions. Every job starts from `setup.Setup`."""
