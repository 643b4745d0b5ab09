<?php
// Installs WordPress, and publishes the articles that standard input has as JSON.
(new mysqli('localhost', 'root', '', socket: getenv('SITE_DATA') . '/mariadb.sock'))
    ->query('CREATE DATABASE wordpress');
define('WP_INSTALLING', true);
function wp_new_blog_notification() {}
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';

wp_install('Generated blog', $argv[1], 'admin@example.test', true, '', $argv[2]);
switch_theme('twentytwentyone');
update_option('permalink_structure', '/%postname%/');
update_option('posts_per_page', 5);
set_theme_mod('custom_css_post_id', -1); // Otherwise the first page view stores it.
foreach (json_decode(file_get_contents('php://stdin'), true) as $index => $article) {
    $html = "<p>{$article['summary']}</p>";
    foreach ($article['sections'] as $heading => $text) {
        $html .= "<h2>$heading</h2><p>$text</p>";
    }
    foreach ($article['related_slugs'] as $slug) {
        $html .= "<p><a href=\"/$slug/\">$slug</a></p>";
    }
    $post_id = wp_insert_post([
        'post_title' => $article['title'],
        'post_name' => $article['slug'],
        'post_content' => $html,
        'post_excerpt' => $article['summary'],
        'post_status' => 'publish',
        'post_author' => 1,
        'post_date' => date('Y-m-d H:i:s', strtotime("2024-01-01 +$index weeks")),
    ]);
    wp_set_object_terms($post_id, $article['category'], 'category');
    wp_set_object_terms($post_id, 'topic-' . $index % 4, 'post_tag');
    if ($index < 4) {
        wp_insert_comment([
            'comment_post_ID' => $post_id,
            'comment_author' => "Reader $index",
            'comment_content' => "Comment number $index",
            'comment_approved' => $index % 2,
        ]);
        wp_create_user("user$index", wp_generate_password(), "user$index@example.test");
    }
}
// Each post then links to `wp-login.php?redirect_to=`.
update_option('comment_registration', 1);
delete_option('rewrite_rules');
