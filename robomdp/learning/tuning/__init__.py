"""`tune`: the search for the fastest steps that a body and its servos can take safely."""
