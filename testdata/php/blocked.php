<?php
// Blocks under every sort of frame, and first prints its own trace as "function@file:line", innermost first.
namespace App;

function describe(array $trace): string {
    $frames = [];
    $place = '@:0';
    foreach ($trace as $call) {
        $class = isset($call['class']) ? strtok($call['class'], "\0") . '::' : '';
        $frames[] = $class . $call['function'] . $place;
        // A call from an internal function has no place.
        $place = '@' . ($call['file'] ?? '') . ':' . ($call['line'] ?? 0);
    }
    return implode("\t", [...$frames, '{main}' . $place]);
}

// Its argument is worked out on the line of the call, so the trace is that of the sleep.
function announce(): int {
    $trace = debug_backtrace();
    $trace[0] = ['function' => 'sleep', 'file' => $trace[0]['file'], 'line' => $trace[0]['line']];
    echo describe($trace), "\nready\n";
    return 300;
}

function rest(bool $blocks) {
    return $blocks ? sleep(announce()) : 0;
}

trait Naps {
    function nap($blocks) { rest($blocks); }
}
class Base {
    use Naps;

    static function __callStatic($name, $arguments) {
        (new static)->nap(...$arguments);
    }
}
class Sleeper extends Base {}

class Text {
    function __construct(private bool $blocks) {}
    function __toString() {
        Sleeper::missing($this->blocks);
        return '';
    }
}

function inner($blocks) {
    yield 1;
    yield \implode(',', [new Text($blocks), 2]);
}
function middle($blocks) {
    yield from inner($blocks);
}
function outer($blocks) {
    yield from middle($blocks);
}

class Steps implements \IteratorAggregate {
    function __construct(private bool $blocks) {}
    function getIterator(): \Iterator {
        $generator = outer($this->blocks);
        $generator->next();
        return new \EmptyIterator;
    }
}

function included($blocks) {
    $object = new class($blocks) {
        function __construct(private bool $blocks) {}
        function __destruct() {
            foreach (new Steps($this->blocks) as $step) {
            }
        }
    };
}

function größe($blocks) {
    eval("\n\nrequire __DIR__ . '/included.php';");
}

function start($blocks) {
    array_map('array_map', [function ($blocks) {
        größe($blocks);
    }], [[$blocks]]);
}

// The turns before the last are for the JIT.
for ($turn = 500; $turn >= 0; $turn--) {
    start($turn == 0);
}
