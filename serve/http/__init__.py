"""What stands between the network and the routes: access, limits and uploads."""
