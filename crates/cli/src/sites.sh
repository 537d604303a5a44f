# The search paths for Melbis sites on a server. The default installation's path is first.
site_candidates=(/var/melbis/www /var/www/* /var/www/*/* /srv/* /srv/*/* ~/* ~/*/*)
is_site() { [ -f "$1/config.json" ] && [ -d "$1/units" ]; }
