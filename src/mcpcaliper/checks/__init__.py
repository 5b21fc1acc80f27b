"""Pure judgement of what was observed: rules, annotations and token cost."""
