<?php
// A child and a grandchild go on from their parent's frames.

function spin($end) { while (microtime(true) < $end); }
function grandchild_work($end) { spin($end); }
function child_work($end) { spin($end); }
function in_child($function, $end) {
    if (pcntl_fork() == 0) {
        $function($end);
        pcntl_wait($status);
        exit;
    }
}
function child($end) {
    in_child('grandchild_work', $end);
    child_work($end);
}

in_child('child', microtime(true) + end($argv));
pcntl_wait($status);
