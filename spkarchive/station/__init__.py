"""What a station works in: airings, repeats, programmes, people's attributes and words."""
