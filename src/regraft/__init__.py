"""regraft"""
