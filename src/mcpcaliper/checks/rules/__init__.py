"""The rules, a module for each subject. `checks.catalog` lists them."""
