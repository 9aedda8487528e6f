<?php
// C calls PHP, which calls C. It also gives the collector work.

function compare($a, $b) {
    return strcmp(md5(str_repeat($a, 2000)), $b);
}
function sorts() {
    $words = ['pear', 'fig', 'plum', 'lime'];
    usort($words, 'compare');
}
function maps() {
    array_map('sha1', [str_repeat('fig', 9000)]);
}
function litters() {
    for ($i = 0; $i < 1500; $i++) {
        $object = new stdClass;
        $object->self = $object;
    }
}
function spins() {
    for ($i = 0; $i < 9000; $i++) { $sum = $i + $i; }
    for ($i = 0; $i < 9000; $i++) { $sum = $i - $i; }
}
function matches() {
    preg_replace_callback('/(a|bc)+d$/', 'count', str_repeat('abc', 100) . 'd!');
}
function main($end) {
    while (microtime(true) < $end) {
        sorts();
        maps();
        litters();
        spins();
        matches();
    }
}

main(microtime(true) + end($argv));
