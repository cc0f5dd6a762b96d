"""The work on a request's body: what is done, how much of it a thread may do, and where the rest goes."""
