"""HTCondor. Like a plug-in, it imports nothing of corehours but `corehours.plugins`."""
