<?php

// Runs the .psv members of a bundle. Each returns values for {KEY}, and later values override earlier ones.

declare(strict_types=1);

namespace MelbisMcp;

return /** @param array{files: list<string>} $input */ static function (array $input): object {
    // A separate scope, so that a .psv's variables cannot overwrite this function's.
    $evaluateFile = static fn(string $file): mixed => require $file;
    $keys = [];
    foreach ($input['files'] as $file) {
        $path = (string) \getcwd() . "/$file";
        if (\function_exists('opcache_invalidate')) {
            \opcache_invalidate($path, true);
        }
        /** @var mixed $fileKeys */
        $fileKeys = $evaluateFile($path);
        if (!\is_array($fileKeys)) {
            throw new Refusal('PHP_ERROR', "$file returns no array of keys. End it with return ['KEY' => 'value'];");
        }
        /** @var mixed $value */
        foreach ($fileKeys as $key => $value) {
            if (!\is_scalar($value) && $value !== null) {
                throw new Refusal('PHP_ERROR', "in $file, the value of $key is neither a string nor a number.");
            }
            $keys[$key] = (string) $value;
        }
    }
    return (object) $keys;
};
