"""What a spec may say, and reading one with every mistake located."""
