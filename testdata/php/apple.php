<?php
// A request whose functions take the addresses of its twin's, which has names of the same lengths.

class Apple {
    static function apple_work() { for ($i = 0; $i < 300000; $i++); }
}
function via_apple() { Apple::apple_work(); }

via_apple();
echo "done\n";
