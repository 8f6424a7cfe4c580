"""Test-time prompt tuning, for RTA and TPT."""
