"""What a site's pictures show together, where one alone cannot: which of two like palettes, or a new one."""
