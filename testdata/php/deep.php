<?php
// Takes how many pairs of calls to go down, and its seconds.

function bottom($end) {
    while (microtime(true) < $end);
}
class Shaft {
    static function again($depth, $end) { down($depth - 1, $end); }
}
function down($depth, $end) {
    $depth > 0 ? Shaft::again($depth, $end) : bottom($end);
}

down((int) $argv[1], microtime(true) + $argv[2]);
