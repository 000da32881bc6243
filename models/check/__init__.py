"""Is a measured run believable, and if not, what probably happened?"""
