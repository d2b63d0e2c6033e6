"""The messages of Apache Atlas's Hive hook."""
