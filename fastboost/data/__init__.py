"""Checking and encoding what users pass in."""
