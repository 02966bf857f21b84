"""The checks that `kubetag doctor` runs."""
