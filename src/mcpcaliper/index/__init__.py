"""A curated index: find a topic's servers, measure them, question them and rank them."""
