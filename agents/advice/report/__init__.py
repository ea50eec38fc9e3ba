"""The advice as people and programs get it: in words, on a page, and in files. Only `page` and `plot` draw."""
