"""`bench tune`: finding the fastest right variant of each kernel."""
