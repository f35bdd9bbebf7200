"""One module for each platform, named as the platform is and holding its `PLATFORM`. All are loaded."""
