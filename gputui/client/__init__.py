"""What every front end calls. Commands go over the socket; reading is from the database."""
