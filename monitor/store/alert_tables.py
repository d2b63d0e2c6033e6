"""Tables of incidents and their delivery."""
