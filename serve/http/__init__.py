"""What stands between the network and the routes: access, limits, uploads and the queue."""
