<?php
// Prints each row of the database as a line of JSON, except for those that viewing a page writes.
require 'wp-load.php';

const WRITTEN_ON_VIEW = [
    // Caches, sessions, locks and scheduled jobs
    '(_site)?_transient_[^"]+', 'session_tokens', '_edit_lock', 'cron', 'https_detection_errors',
    // The empty draft behind a form for a new post
    'auto-draft', 'wp_dashboard_quick_press_last_post_id',
    // Defaults that a screen stores when it is first opened
    'recently_activated', '_wp_suggested_\w+', 'widget_(categories|text|rss)',
    'managenav-menuscolumnshidden', 'metaboxhidden_nav-menus',
    // The view of the media library that was opened last
    'wp_media_library_mode',
];

foreach ($wpdb->tables() as $table) {
    foreach ($wpdb->get_results("SELECT * FROM $table", ARRAY_N) as $row) {
        $line = json_encode([$table, ...$row]);
        if (!preg_match('/"(' . implode('|', WRITTEN_ON_VIEW) . ')"/', $line)) {
            echo "$line\n";
        }
    }
}
