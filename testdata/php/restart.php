<?php
// Makes opcache start again, so that other code takes the addresses of what it held.
opcache_reset();
echo "done\n";
